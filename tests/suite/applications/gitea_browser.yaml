name: enter
inputs:
  site: { type: string }
  hooks: { type: string }
secrets:
  password: {}
steps:
  - id: records
    fs.read: records.json
  - id: login
    login: true
    mode: write
    browser:
      - goto: ${{ inputs.site }}/user/login
      - fill: { target: { label: Username or Email Address }, value: clerk }
      - fill: { target: { label: Password }, value: "${{ secrets.password }}" }
      - click: { role: button, name: Sign In }
  - id: each
    for_each:
      over: steps.records
      output: loop.index
      steps:
        - id: before_form
          http.get: ${{ inputs.hooks }}/before-form/${{ loop.index }}
        - id: page
          browser:
            - goto: ${{ inputs.site }}/clerk/invoices/issues/new
            - wait: .dz-button
        - id: before_submit
          http.get: ${{ inputs.hooks }}/before-submit/${{ loop.index }}
        - id: submit
          mode: write
          timeout: 20s
          browser:
            - fill: { target: "#issue_title", value: "${{ item.title }}" }
            - fill: { target: .markdown-text-editor, value: "${{ item.amount }}" }
            - click: "[name=label_ids] + .dropdown"
            - fill: { target: { label: Filter Label }, value: "${{ item.choice }}" }
            - click: { text: "${{ item.choice }}" }
            - click: "#issue_title"
            - upload: { target: .dz-button, path: "${{ item.file }}" }
            - wait: .dz-complete
            - click: { role: button, name: Create Issue }
