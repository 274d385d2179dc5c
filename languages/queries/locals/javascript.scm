; inherits: ecmascript jsx

(field_definition property: [(property_identifier) (private_property_identifier)] @definition.member)
(formal_parameters [(rest_pattern) @parameter.rest (assignment_pattern) @parameter.optional])
