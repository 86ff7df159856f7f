"""Plumbing: configuration, process pools, Ray and safe file writes."""
