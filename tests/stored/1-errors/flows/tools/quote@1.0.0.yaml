name: quote
version: 1.0.0
inputs:
  count: { type: integer }
steps:
  - id: double
    transform: inputs.count * 2
