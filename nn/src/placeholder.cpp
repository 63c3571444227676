namespace hearth::nn {}
