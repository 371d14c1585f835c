name: tool-declarations
steps:
  - { id: a, tool: sloppy@1.0.0 }
