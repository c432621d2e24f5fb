"""The REST API. Views parse requests and build responses; the logic is in `memory` and `accounts`."""
