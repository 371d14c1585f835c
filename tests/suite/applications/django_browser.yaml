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
      - goto: ${{ inputs.site }}/admin/
      - fill: { target: { label: Username }, value: clerk }
      - fill: { target: { label: Password }, value: "${{ secrets.password }}" }
      - click: { role: button, name: Log in }
  - id: each
    for_each:
      over: steps.records
      output: loop.index
      steps:
        - id: before_form
          http.get: ${{ inputs.hooks }}/before-form/${{ loop.index }}
        - id: page
          browser:
            - goto: ${{ inputs.site }}/admin/auth/invoice/add/
        - id: before_submit
          http.get: ${{ inputs.hooks }}/before-submit/${{ loop.index }}
        - id: submit
          mode: write
          timeout: 20s
          browser:
            - fill: { target: { label: Title }, value: "${{ item.title }}" }
            - click: .field-supplier .select2-selection
            - fill: { target: .select2-search__field, value: "${{ item.choice }}" }
            - wait: { target: .loading-results, state: detached }
            - click: { role: option, name: "${{ item.choice }}" }
            - fill: { target: { label: Amount }, value: "${{ item.amount }}" }
            - upload: { target: { label: Scan }, path: "${{ item.file }}" }
            - click: { role: button, name: Save }
