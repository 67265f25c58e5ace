"""
Training your own torch model from a stream
===========================================

``sampler.stream`` gives a ``DataLoader`` class-balanced batches of real and synthetic windows, with
different synthetic ones in every epoch. A small CNN is trained on six simulated windows of each
bearing fault: once on the real windows only, and once on the stream's default mix.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

from sklearn_vibgan import SpliceSampler
from sklearn_vibgan.datasets import make_bearing_faults

X, y = make_bearing_faults((100, 6, 6, 6), speeds=20, random_state=0, return_X_y=True)
X_test, y_test = make_bearing_faults(100, speeds=20, random_state=1, return_X_y=True)
sampler = SpliceSampler(random_state=0).fit(X, y)


def build_block(in_channels, out_channels, kernel_size, stride):
    convolution = nn.Conv1d(in_channels, out_channels, kernel_size, stride, kernel_size // 2)
    return nn.Sequential(convolution, nn.BatchNorm1d(out_channels), nn.ReLU(), nn.MaxPool1d(2))


def train_network(stream, n_epochs=8):
    """Yield the test accuracy in percent after each epoch."""
    torch.manual_seed(0)
    layers = [build_block(1, 16, 64, 8), build_block(16, 16, 3, 1), build_block(16, 16, 3, 1)]
    net = nn.Sequential(nn.Unflatten(1, (1, -1)), *layers, nn.Flatten(), nn.Linear(256, 4))
    optimizer = torch.optim.Adam(net.parameters(), 3e-3)
    loader = DataLoader(stream, batch_size=None)  # the stream is already batched
    for _ in range(n_epochs):
        for windows, class_indices in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(net.train()(windows), class_indices).backward()
            optimizer.step()
        predicted_indices = net.eval()(torch.from_numpy(X_test)).argmax(1).numpy()
        yield 100 * np.mean(sampler.classes_[predicted_indices] == y_test)


_, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
for name, real_share in {"real windows only": 1, "50 % synthetic": 0.5}.items():
    stream = sampler.stream(batch_size=32, n_batches=20, real_share=real_share)
    scores = list(train_network(stream))
    ax.plot(range(1, len(scores) + 1), scores, marker="o", label=name)
ax.set(xlabel="Epoch", ylabel="Test accuracy (%)", title="Simulated bearings, one seed")
ax.legend()
plt.show()
