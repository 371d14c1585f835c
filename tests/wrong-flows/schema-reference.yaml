name: schema-reference
steps:
  - id: rate
    ai:
      prompt: Rate it
      schema: { $ref: "rating.json" }
