name: yaml-tab
steps:
  - id: a
	transform: 1
