"""Bring a model in line with the folders of a Maildir tree or an IMAP account."""
