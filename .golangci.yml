version: "2"

run:
  tests: true
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - sidereal/

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
