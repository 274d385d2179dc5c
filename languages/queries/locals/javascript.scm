; inherits: ecmascript jsx

(field_definition property: [(property_identifier) (private_property_identifier)] @definition.member)
