"""What servers say when a prompt is too long, and what they say in like words of other faults."""

TOO_LONG = """
Your request exceeded model token limit: 262144 (requested: 291351)
prompt token count of 130000 exceeds the limit of 128000 model_max_prompt_tokens_exceeded
Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length
too many tokens: total number of tokens in the prompt cannot exceed 4081 - received 6000
Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192
prompt too long; exceeded max context length by 412 tokens
The input (9000 tokens) is longer than the model's context length (8192 tokens).
Total tokens of image and text exceed max message tokens. Request id: 0217
Request payload size exceeds the limit: 20971520 bytes.
Input is 9000 tokens. The limit is 8192.
The conversation does not fit in the model's context.
Request body too large for gpt-4o model. Max size: 8000 tokens.
'max_tokens' is too large: 2000. This model's maximum context length is 4096 tokens and your request has 2104 input tokens
max_tokens must be at least 1, got -186.
The total of prompt tokens plus max_tokens must not be above 8192
Input Tokens Exceeded: Number of input tokens exceeds maximum length.
ContextWindowExceededError
Prompt length 9000 surpasses what this deployment supports
the estimated number of input and maximum output tokens (9000) exceeded this model context window limit (8192)
body messages List should have at most 2048 items after validation, not 3000 too_long
This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (4000 in the messages, 1000 in the completion).
This endpoint's maximum context length is 8192 tokens. However, you requested about 9100 tokens (9000 of text input, 100 in the output).
Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)
(n_keep: 8192>= n_ctx: 8192)
Requested token count exceeds the model's maximum context length of 32768 tokens. You requested a total of 32930 tokens: 21133 tokens from the input messages and 11797 tokens for the completion.
`inputs` tokens + `max_new_tokens` must be <= 4097. Given: 4000 `inputs` tokens and 512 `max_new_tokens`
input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000
Prompt too long: 5152 tokens exceeds max_seq_len 2048 (leave room for output tokens)
5,152 tokens is over the context length of 2,048, before any output tokens
'max_tokens' is too large: 32000. This model's maximum context length is 2048 tokens and your request has 5152 input tokens
This model's maximum context length is 4096 tokens. However, you requested 37000 tokens (5000 in the messages, 32000 in the completion).
`default_max_tokens` (-4096) must be greater than 0, `default_max_tokens` (-4096) = max_seq_len (32768) - `splited_prompt_len` (36864)
`default_max_tokens` (0) must be greater than 0, `default_max_tokens` (0) = max_seq_len (32768) - `splited_prompt_len` (32768)
Deduced max_tokens -7 is less than 0, because prompt length 4103 plus query length 0 is larger than max_seq_len 4096
The sum of prompt length (9000.0), query length (0) should not exceed max_num_tokens (8192)
Prompt 超长
输入内容过长
"""
OTHER = """
max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens for claude
`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window`
max_tokens must be greater than 0
Range of max_tokens should be [1, 8192]
Input validation error: `max_new_tokens` must be <= 1024. Given: 2000
max_completion_tokens is too large. Please check your input.
Unsupported parameter: 'max_tokens' is not supported with this model.
Unrecognized request argument supplied: max_context_length
Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length 200.
Invalid 'messages[1].name': string too long. Expected a string with maximum length 64.
Invalid 'messages[2].tool_calls[0].id': string too long.
Invalid 'stop': array too long. Expected an array with maximum length 4.
Invalid 'user': string too long. Expected a string with maximum length 256. invalid_request_error
Invalid 'prompt_cache_key': string too long.
Invalid 'messages': empty array. Expected an array with minimum length 1.
messages.0.content.1.image.source.base64: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes
thinking.budget_tokens: Input should be greater than or equal to 1024
temperature: Input should be less than or equal to 2
logit_bias contains a token that exceeds the vocabulary size
Request Header Or Cookie Too Large
context deadline exceeded
The request took too long.
Too many tokens, please wait before trying again.
Too many concurrent requests
This request requires more credits, or fewer max_tokens. You requested up to 64000 tokens, but can only afford 100.
The long context beta is not yet available for this subscription.
The model `m` does not exist.
You have exceeded your monthly token limit.
Access token is past its expiry date.
Token limit exceeded.
Too many tokens.
Your token allowance is over its limit.
This request would exceed your token limit.
The input token limit of your API key is exceeded.
Your prompt is too long for the free tier.
Budget has been exceeded! Current cost: 11, Max budget: 10
max_tokens=90000 cannot be greater than max_model_len=max_total_tokens=32768. Please request fewer output tokens.
This model's maximum context length is 32768 tokens. However, you requested 95000 tokens (5000 in the messages, 90000 in the completion).
'max_tokens' is too large: 90000. This model's maximum context length is 32768 tokens and your request has 5000 input tokens
max_tokens of 90000 tokens exceeds the context window of 32768
You asked for 90,000 tokens of output, more than the context length of 32,768. Lower max_tokens.
The number of thinking tokens exceeds the limit of 24576.
Requested token count exceeds the model's maximum context length of 32768 tokens. You requested a total of 46000 tokens: 6000 tokens from the input messages and 40000 tokens for the completion. Please reduce the number of tokens in the input messages or the completion to fit within the limit.
`inputs` tokens + `max_new_tokens` must be <= 4097. Given: 80 `inputs` tokens and 8000 `max_new_tokens`
input length and `max_tokens` exceed context limit: 1000 + 250000 > 200000
The prompt was not processed: n_keep (100), n_ctx (4096)
CUDA out of memory. Tried to allocate 2.00 GiB. The input is too large.
The request is too large: ggml failed to allocate a buffer for a context size of 131072
reasoning.max_tokens must be less than 32000
[{'type': 'missing', 'loc': ('body', 'model'), 'msg': 'Field required', 'input': {'messages': 'too many tokens'}}]
"""
