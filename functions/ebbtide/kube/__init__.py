"""Kubernetes itself: its objects, and a client for its API."""
