name: yaml-duplicate-key
steps:
  - id: a
    transform: 1
    id: b
