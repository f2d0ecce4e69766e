"""The transport protocol, HTTP on libcurl, and server-sent events."""
