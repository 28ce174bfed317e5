"""Telling people and programs of alarms: a webhook, Apprise's services and a heartbeat."""
