namespace hearth::optim {}
