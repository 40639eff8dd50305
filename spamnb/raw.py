"""The three forms in which a message travels through the package."""

# Named fields, as `features.fields` tidies them: sorted by name, and none of them empty.
type Fields = dict[str, str]
# Mail, plain text or named fields.
type Raw = bytes | str | Fields
