def pytest_addoption(parser):
    parser.addoption(
        "--full-training",
        action="store_true",
        help="Train the GANs of the fidelity and table tests with default settings (slow).",
    )
