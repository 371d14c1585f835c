name: tool-calls
secrets:
  token: {}
steps:
  - { id: a, tool: notify }
  - { id: b, tool: notify@2.0.0 }
  - { id: c, tool: nothing-like-it@1.0.0 }
  - { id: d, tool: shop/notify@1.0.0 }
  - { id: e, tool: notify@1.0.0 }
  - id: f
    tool: notify@1.0.0
    with:
      txt: Hello
  - id: g
    tool: notify@1.0.0
    with:
      text: ${{ secrets.token }}
      count: many
      token: Bearer ${{ secrets.token }}
