version: v2
clean: true
inputs:
  - directory: ../protos
    paths: [../protos/tradewind/v1]
plugins:
  - local: protoc-gen-es
    out: src/gen
    opt: [target=ts]
