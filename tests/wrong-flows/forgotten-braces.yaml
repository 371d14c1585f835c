name: forgotten-braces
inputs:
  shop: { type: string }
secrets:
  token: {}
steps:
  - id: shape
    transform: { price: 1 }
  - id: tell
    http.post:
      url: inputs.shop
      json:
        price: steps.shape.price
        text: "Now {{ steps.shape.price }} only"
        shop: ${inputs.shop}/about
        token: secrets.token
        file: inputs.json
