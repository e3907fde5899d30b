"""The batch size of each workload. workloads.cc has the same defaults."""

DEFAULT = {
    "tiny_mlp": 32,
    "mlp": 128,
    "lenet": 64,
    "resnet20": 32,
    "lstm": 32,
    "transformer": 8,
    "pinn": 1024,
}
OTHER_MODELS = {"odd_mlp": 100, "mobilenet": 16, "wavenet": 8, "unet": 6, "bigru": 24}
GPU_FILLING = {
    "tiny_mlp": 4096,
    "mlp": 8192,
    "lenet": 2048,
    "resnet20": 512,
    "lstm": 512,
    "transformer": 128,
    "pinn": 16384,
}
