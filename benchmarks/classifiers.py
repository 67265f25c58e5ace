"""The four classifiers of the TACGAN paper's Table 5, for scalograms.

The paper names them and gives no sizes. All but the CNN read an image as a sequence of columns.
"""

import numpy as np
import torch
from skorch import NeuralNetClassifier
from torch import Tensor, nn

from sklearn_vibgan import CNNClassifier

WIDTH = 48


class GraphNetwork(nn.Module):
    """Columns are nodes, joined to their five nearest neighbors; two graph convolutions follow."""

    def __init__(self, n_inputs: int, n_classes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(n_inputs, WIDTH), nn.Linear(WIDTH, WIDTH)])
        self.head = nn.Linear(WIDTH, n_classes)

    def forward(self, x: Tensor) -> Tensor:
        nearest = torch.cdist(x, x).topk(5, largest=False).indices
        edges = x.new_zeros(*x.shape[:2], x.shape[1]).scatter_(2, nearest, 1 / 5)
        for layer in self.layers:
            x = (edges @ layer(x)).relu()
        return self.head(x.mean(1))


class LSTM(nn.Module):
    def __init__(self, n_inputs: int, n_classes: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(n_inputs, WIDTH, batch_first=True)
        self.head = nn.Linear(WIDTH, n_classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0].mean(1))


class Transformer(nn.Module):
    def __init__(self, n_inputs: int, n_classes: int) -> None:
        super().__init__()
        self.embed = nn.Linear(n_inputs, WIDTH)
        self.block = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0, batch_first=True)
        self.head = nn.Linear(WIDTH, n_classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.block(self.embed(x)).mean(1))


MODULE_CLASSES = {"Graph": GraphNetwork, "LSTM": LSTM, "Transformer": Transformer}


def predict_with_classifiers(
    X: np.ndarray, y: np.ndarray, X_test: np.ndarray, steps: int, seed: int
) -> dict[str, np.ndarray]:
    """Return each classifier's labels for `X_test`, after about `steps` steps on X and y."""
    cnn = CNNClassifier(widths=(8, 16, 32, 64), max_steps=steps, random_state=seed)
    predictions = {"CNN": cnn.fit(X, y).predict(X_test)}
    classes, class_indices = np.unique(y, return_inverse=True)
    train, test = (
        ((images - X.mean()) / X.std()).reshape(len(images), -1, X.shape[-1]).swapaxes(1, 2)
        for images in (X, X_test)
    )
    for name, module_class in MODULE_CLASSES.items():
        torch.manual_seed(seed)
        net = NeuralNetClassifier(
            module_class(train.shape[-1], len(classes)),
            criterion=nn.CrossEntropyLoss,
            optimizer=torch.optim.Adam,
            lr=3e-3,
            batch_size=32,
            max_epochs=max(1, steps * 32 // len(X)),
            iterator_train__shuffle=True,
            train_split=None,
            device="cuda" if torch.cuda.is_available() else "cpu",
            verbose=0,
        )
        predictions[name] = classes[net.fit(train, class_indices).predict(test)]
    return predictions
