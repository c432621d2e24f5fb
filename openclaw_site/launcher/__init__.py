"""The launcher behind `up`: embedded servers, their secrets and child processes."""
