"""The attributes that `capture_content=False` keeps. Frameworks keep inventing places for content, so the rest go."""

from otel_promises import semconv

# A span, event or log record with an attribute that starts like this belongs to an agent.
AGENT_PREFIXES = tuple(
    """
    gen_ai. llm. ai. openinference. traceloop. gcp.vertex. mcp. promise. otel_promises. langfuse. langsmith. mlflow.
    braintrust. spring.ai. pydantic_ai. smolagents. crew_ tool. retrieval. embedding. input.value output.value
    """.split()
)

# Kept whatever their value.
NAMES = frozenset(
    """
    gen_ai.operation.name gen_ai.provider.name gen_ai.system gen_ai.output.type gen_ai.conversation.id
    gen_ai.agent.name gen_ai.agent.id gen_ai.agent.version gen_ai.agent.call.id gen_ai.workflow.name
    gen_ai.request.model gen_ai.request.previous_response.id gen_ai.request.previous_response_id
    gen_ai.response.id gen_ai.response.model gen_ai.response.finish_reasons gen_ai.data_source.id
    gen_ai.tool.name gen_ai.tool.type gen_ai.tool.status gen_ai.tool.call.id gen_ai.prompt.name gen_ai.prompt.version
    gen_ai.task.id gen_ai.task.kind gen_ai.task.name gen_ai.task.parent.id gen_ai.task.status
    gen_ai.evaluation.name gen_ai.evaluation.score.label

    openinference.span.kind agent.name tool.name tool.id tool_call.id graph.node.id graph.node.parent_id
    input.mime_type output.mime_type embedding.model_name llm.model_name llm.provider llm.system llm.finish_reason
    llm.request.type llm.request.model_name llm.response.model_name

    traceloop.span.kind traceloop.entity.name traceloop.workflow.name

    ai.operationId ai.model.id ai.model.provider ai.telemetry.functionId ai.toolCall.id ai.toolCall.name
    ai.response.id ai.response.model ai.response.finishReason operation.name resource.name

    gcp.vertex.agent.event_id gcp.vertex.agent.invocation_id gcp.vertex.agent.session_id
    mcp.method.name mcp.protocol.version mcp.session.id jsonrpc.request.id rpc.system rpc.jsonrpc.error_code
    fastmcp.component.type fastmcp.provider.type fastmcp.server.name
    agent_name model_name crew_id task_id event_loop.cycle_id event_loop.parent_cycle_id openai.api.type
    pydantic_ai.root_conversation_id spring.ai.kind spring.ai.tool.definition.name finish_reason
    langfuse.observation.type langfuse.observation.model.name

    session.id server.address error.type exception.type event.name code.function.name thread.name
    otel_promises.verify.subject
    """.split()
) | {
    semconv.PROMISE_ACT,
    semconv.PROMISE_ID,
    semconv.PROMISE_NAME,
    semconv.PROMISE_VERSION,
    semconv.PROMISE_SUPERSEDES,
    semconv.PROMISE_PROMISER,
    semconv.PROMISE_PROMISEE,
    semconv.PROMISE_EXPIRES,
    semconv.PROMISE_OUTCOME,
    semconv.PROMISE_ASSESSOR,
    semconv.PROMISE_SHOWN,
    semconv.PROMISE_ACCEPTED,
    semconv.PROMISE_INFERRED,
}

# Kept where the value is a number or a boolean.
NUMBERS = frozenset(
    """
    gen_ai.usage.input_tokens gen_ai.usage.output_tokens gen_ai.usage.total_tokens gen_ai.usage.prompt_tokens
    gen_ai.usage.completion_tokens gen_ai.usage.reasoning_tokens gen_ai.usage.reasoning.output_tokens
    gen_ai.usage.cache_creation.input_tokens gen_ai.usage.cache_read.input_tokens
    gen_ai.usage.cache_read_input_tokens gen_ai.usage.cache_write_input_tokens gen_ai.usage.cost
    gen_ai.aggregated_usage.input_tokens gen_ai.aggregated_usage.output_tokens
    gen_ai.request.max_tokens gen_ai.request.temperature gen_ai.request.top_p gen_ai.request.top_k
    gen_ai.request.seed gen_ai.request.frequency_penalty gen_ai.request.presence_penalty gen_ai.request.choice.count
    gen_ai.request.stream gen_ai.is_streaming gen_ai.conversation.compacted gen_ai.client.operation.duration
    gen_ai.execute_tool.duration gen_ai.response.time_to_first_chunk gen_ai.server.time_to_first_token

    llm.token_count.prompt llm.token_count.completion llm.token_count.total llm.usage.total_tokens llm.is_streaming
    llm.token_count.completion_details.reasoning llm.token_count.prompt_details.cache_read
    llm.token_count.prompt_details.cache_write llm.cost.prompt llm.cost.completion llm.cost.total

    ai.usage.inputTokens ai.usage.outputTokens ai.usage.totalTokens ai.usage.promptTokens ai.usage.completionTokens
    ai.usage.reasoningTokens ai.usage.cachedInputTokens ai.usage.inputTokenDetails.cacheReadTokens
    ai.usage.inputTokenDetails.noCacheTokens ai.usage.outputTokenDetails.reasoningTokens
    ai.usage.outputTokenDetails.textTokens ai.settings.maxRetries ai.settings.maxOutputTokens
    ai.settings.temperature ai.settings.topP ai.settings.topK ai.settings.seed

    operation.cost retry_attempts smolagents.max_steps pydantic_ai.tool.retry.attempt
    pydantic_ai.tool.retry.max_retries tool.current_usage_count

    index server.port http.response.status_code http.status_code thread.id code.line.number
    """.split()
)
