"""One request to the evaluated model: how it is sent, the kind of its reply, its tokens and its price."""
