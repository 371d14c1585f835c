name: inputs
inputs:
  short: string
  typo: { type: strng }
  count: { type: integer, default: 1.5 }
  size: { type: string, enum: [S, M], default: L }
  level: { type: number, enum: [1, high] }
  max-price: { type: number }
  copy: { type: string, default: "${{ inputs.size }}" }
steps: []
