name: credential-fields
inputs:
  password: { type: string, default: hunter2 }
steps:
  - id: login
    http.post:
      url: https://shop.example/login
      json:
        client: { client_secret: hunter2 }
        password: wrong
        labels: { password: Enter your 2 passwords, api_key: DEMO_KEY }
