"""Amazon Bedrock's Converse dialect."""
