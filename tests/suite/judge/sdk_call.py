"""Calls the Messages API through Anthropic's SDK, with the JSON arguments in argv[1]."""

import json
import sys

import anthropic

arguments = json.loads(sys.argv[1])
output_format = arguments["output_config"]["format"]
output_format["schema"] = anthropic.transform_schema(output_format["schema"])
client = anthropic.Anthropic()
messages = client.beta.messages if "betas" in arguments else client.messages
message = messages.create(**arguments)
# The stub's response must validate against the SDK's types.
type(message).model_validate(message.to_dict())
