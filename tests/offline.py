"""What keeps the frameworks from exporting traces, checking versions or looking for cloud credentials."""

import os

ENVIRONMENT = {
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "ENABLE_INSTRUMENTATION": "false",
    "NO_GCE_CHECK": "true",
    "AGNO_TELEMETRY": "false",
}
