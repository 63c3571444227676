"""Fits a small network to a curve, on any number of ranks."""

import hearth as ht
from hearth import nn

x = ht.random.uniform(-3, 3, (4096, 1), split=0)
y = ht.sin(x)

net = nn.Sequential(nn.Linear(1, 64), nn.ReLU(), nn.Linear(64, 1))
optimizer = ht.optim.DataParallelOptimizer(ht.optim.SGD(net.parameters(), lr=0.01, momentum=0.9))
model = nn.DataParallel(net, x.comm, optimizer)
loader = ht.utils.data.DataLoader((x, y), global_batch_size=64)

for _ in range(20):
    for inputs, targets in loader:
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()

ht.print0(f"mean squared error {ht.mean(ht.square(model(x) - y)):.6g}")
