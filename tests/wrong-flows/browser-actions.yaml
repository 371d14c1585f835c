name: browser-actions
steps:
  - id: a
    browser:
      - goto: https://example.com
      - click: [data-id=go]
      - fill: { target: "#q" }
      - hover: { css: a, text: Next }
      - hover: { text: Next, name: Next, nth: first }
      - wait: 2s
      - wait: { target: .done, state: gone }
  - id: b
    browser:
      goto: https://example.com
