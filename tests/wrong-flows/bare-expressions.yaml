name: bare-expressions
steps:
  - id: a
    transform:
      empty:
      text: hello world
      quoted: "done"
      wrapped: ${{ 1 + 1 }}
      typo: '[1] | lenght'
      cut: 1 +
      clock: now
  - id: b
    when: [true, true]
    transform: |
      [1, 2]
      | map(. * 2)
      | sortby(.)
