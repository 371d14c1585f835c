name: enter
inputs:
  site: { type: string }
  hooks: { type: string }
secrets:
  password: {}
steps:
  - id: records
    fs.read: records.json
  - id: login_page
    http.get: ${{ inputs.site }}/user/login
    secrets: { login_token: .cookies._csrf }
  - id: login
    login: true
    http.post:
      url: ${{ inputs.site }}/user/login
      form:
        _csrf: ${{ secrets.login_token }}
        user_name: clerk
        password: ${{ secrets.password }}
    secrets: { token: .cookies._csrf }
  - id: each
    for_each:
      over: steps.records
      output: loop.index
      steps:
        - id: before_form
          http.get: ${{ inputs.hooks }}/before-form/${{ loop.index }}
        - id: page
          http.get: ${{ inputs.site }}/clerk/invoices/issues/new
        - id: form
          extract:
            from: steps.page.body
            fields:
              labels:
                css: "[name=label_ids] + .dropdown a.item[data-value]"
                all: true
                fields:
                  id: { attr: data-value }
                  name: .ui.label
        - id: upload
          http.post:
            url: ${{ inputs.site }}/clerk/invoices/issues/attachments
            headers: { x-csrf-token: "${{ secrets.token }}" }
            multipart:
              file: { file: "${{ item.file }}" }
        - id: before_submit
          http.get: ${{ inputs.hooks }}/before-submit/${{ loop.index }}
        - id: submit
          http.post:
            url: ${{ inputs.site }}/clerk/invoices/issues/new
            form:
              _csrf: ${{ secrets.token }}
              title: ${{ item.title }}
              content: ${{ item.amount }}
              label_ids: ${{ steps.form.labels[] | select(.name == item.choice) | .id }}
              files: ${{ steps.upload.body.uuid }}
