name: yaml-comments
inputs:
  order: { type: integer }
steps:
  - id: page
    mode: read
    browser:
      - click: #go
      - wait: div #main
      - wait: .done # a real comment
  - id: tell
    http.post:
      url: https://example.com/hook
      json:
        text: Order #${{ inputs.order }} is ready
        colour: #ff0000
  - id: label
    transform: ("Order #" + "1")
