name: yaml-colon-in-value
steps:
  - id: a
    transform: [1] | map({n: .})
