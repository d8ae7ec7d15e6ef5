"""Runs a matrix product, a convolution and a training step, and compares each with plain Python.

PyTorch does not depend on numpy, so the answers are worked out here.
"""

import os

import torch  # type: ignore

device = "cuda:0" if "TFHPC_PROVE_ON_GPU" in os.environ else "cpu"
torch.backends.cudnn.allow_tf32 = False  # that format is too coarse for the comparison
torch.manual_seed(0)
a, b = torch.randn(33, 65), torch.randn(65, 17)
image, kernel = torch.randn(1, 8, 9, 9), torch.randn(16, 8, 3, 3)
rate = 0.001


def check(found: torch.Tensor, wanted: object, what: str) -> None:
    assert torch.allclose(found.cpu(), torch.tensor(wanted), atol=1e-3), what + " is wrong"


rows, columns = a.tolist(), b.t().tolist()
product = [[sum(x * y for x, y in zip(row, column)) for column in columns] for row in rows]
check(a.to(device) @ b.to(device), product, "the matrix product")

pixels, taps = image[0].tolist(), [(c, y, x) for c in range(8) for y in range(3) for x in range(3)]
convolved = [
    [[sum(k[c][y][x] * pixels[c][i + y][j + x] for c, y, x in taps) for j in range(7)]
     for i in range(7)]
    for k in kernel.tolist()
]
check(torch.conv2d(image.to(device), kernel.to(device))[0], convolved, "the convolution")

weights = b.to(device, copy=True).requires_grad_()
((a.to(device) @ weights) ** 2 / 2).sum().backward()
torch.optim.SGD([weights], lr=rate).step()
stepped = [
    [columns[j][i] - rate * sum(row[i] * out[j] for row, out in zip(rows, product))
     for j in range(17)]
    for i in range(65)
]
check(weights.detach(), stepped, "the training step")

print("PyTorch %s agrees with plain Python on %s" % (torch.__version__, device))
