name: tool-circle
steps:
  - { id: a, tool: ping@1.0.0 }
