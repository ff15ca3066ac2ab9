"""The Vertical Pod Autoscaler's arithmetic: histories of use, and the requests that follow from them."""
