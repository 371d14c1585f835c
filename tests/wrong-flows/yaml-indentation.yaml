name: yaml-indentation
steps:
  - id: a
   transform: 1
