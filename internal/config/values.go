package config

// BeastValues is the Values that is not the default.
const BeastValues = "beast"

func (l *loader) checkValues(p *Pipeline, o *Output, path string) {
	if o.Values == BeastValues && p.Format != "protobuf" && p.Format != "" {
		l.report(join(path, "values"), `Beast read only Protobuf, so it has no values for %s records; remove "values"`, p.Format)
	}
}
