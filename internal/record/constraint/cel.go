package constraint

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"

	pvcel "buf.build/go/protovalidate/cel"
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/support/pattern"
)

// bytesPerExpression estimates a compiled expression's memory, besides that for each byte of its text.
const bytesPerExpression = 8 << 10

// formats has a pattern for the usual texts of a format. Those for email and UUIDs take all of them.
// Other texts go to protovalidate's functions, which allocate.
var formats = sync.OnceValue(func() map[string]func(string) bool {
	const (
		label    = `[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?`
		octet    = `(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
		ipv4     = octet + `(?:\.` + octet + `){3}`
		hostname = `(?:[a-z0-9](?:-?[a-z0-9]){0,19}\.){0,4}[a-z]{1,20}`
		uri      = `[a-z]+://[a-z0-9.-]+(?::\d+)?(?:/[\w.~/-]*)?(?:\?[\w.~/=&-]*)?`
	)
	whole := func(source string) func(string) bool { return pattern.Must("^(?:" + source + ")$").Matches }
	isIPv4 := whole(ipv4)
	isURI := whole(uri)
	return map[string]func(string) bool{
		"isEmail": whole("[a-zA-Z0-9.!#$%&'*+/=?^_`{|}~-]+@" + label + `(?:\.` + label + ")*"),
		"isUuid":  whole(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`),
		"isIpv4":  isIPv4, "isIpv6": isIPv6, "isIp": func(text string) bool { return isIPv4(text) || isIPv6(text) },
		"isHostname": whole(hostname), "isUri": isURI, "isUriRef": isURI,
	}
})

func isIPv6(text string) bool {
	if !strings.Contains(text, ":") || strings.Contains(text, "%") {
		return false
	}
	_, err := netip.ParseAddr(text)
	return err == nil
}

// celEnvironment declares protovalidate's functions, and those that Confluent has besides.
var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{cel.Lib(pvcel.NewLibrary())}
	for _, name := range []string{"isUuid", "isIpv4", "isIpv6"} {
		binding := cel.UnaryBinding(func(text ref.Val) ref.Val { return types.Bool(formats()[name](fmt.Sprint(text.Value()))) })
		options = append(options, cel.Function(name, cel.MemberOverload(name, []*cel.Type{cel.StringType}, cel.BoolType, binding)))
	}
	return cel.NewEnv(options...)
})

// dialects makes the dialects of one schema, each once.
type dialects struct {
	// message and record are set for Protobuf.
	message protoreflect.MessageDescriptor
	record  *model.Type

	base         *cel.Env
	environments map[string]*cel.Env
	// fields has each field that a record can have, by its full name.
	fields map[string]protoreflect.FieldDescriptor
}

// of returns the dialect that has a subject of a type, and some constants.
func (d *dialects) of(subject string, typ *cel.Type, constants map[string]*cel.Type) (*expr.Dialect, error) {
	key := fmt.Sprint(subject, typ, constants)
	if d.environments[key] == nil {
		base, err := d.withMessages()
		if err != nil {
			return nil, err
		}
		options := []cel.EnvOption{cel.Variable(subject, typ)}
		for name, typ := range constants {
			options = append(options, cel.Variable(name, typ))
		}
		extended, err := base.Extend(options...)
		if err != nil {
			return nil, err
		}
		d.environments[key] = extended
	}
	dialect := &expr.Dialect{Env: d.environments[key], Subject: subject, Shortcuts: formats()}
	if d.message != nil {
		dialect.Presence = d.presence
	}
	return dialect, nil
}

// withMessages returns the environment that knows the schema's messages, from which the others are made.
func (d *dialects) withMessages() (_ *cel.Env, err error) {
	if d.base != nil {
		return d.base, nil
	}
	d.environments = map[string]*cel.Env{}
	if d.base, err = celEnvironment(); err != nil || d.message == nil {
		return d.base, err
	}
	var options []cel.EnvOption
	for _, file := range protosource.WithImports(d.message.ParentFile()) {
		options = append(options, cel.TypeDescs(file))
	}
	d.base, err = d.base.Extend(options...)
	return d.base, err
}

func (d *dialects) presence(message, name string) (bool, error) {
	if d.fields == nil {
		d.fields = map[string]protoreflect.FieldDescriptor{}
		d.index(d.message, d.record)
	}
	fd, isKnown := d.fields[message+"."+name]
	switch {
	case !isKnown:
		return true, nil
	case fd == nil:
		return false, fmt.Errorf("weir reads %s as one value, so its fields cannot be selected", message)
	case fd.HasDefault():
		return false, fmt.Errorf("weir does not fill in the default of %s", fd.FullName())
	}
	return fd.HasPresence(), nil
}

func (d *dialects) index(message protoreflect.MessageDescriptor, record *model.Type) {
	for i := range message.Fields().Len() {
		fd := message.Fields().Get(i)
		if _, isKnown := d.fields[string(fd.FullName())]; isKnown {
			return
		}
		d.fields[string(fd.FullName())] = nil
		if record.Kind == model.Record {
			d.fields[string(fd.FullName())] = fd
		}
		if record.Kind == model.Record && fd.Message() != nil {
			d.index(fd.Message(), record.Fields[i].Type)
		}
	}
}

// condition is CEL that has been checked, or else why it could not be.
type condition struct {
	text    string
	dialect *expr.Dialect
	checked *cel.Ast
	err     error
}

func (d *dialects) check(text, subject string, typ *cel.Type, constants map[string]*cel.Type) condition {
	c := condition{text: text}
	c.dialect, c.err = d.of(subject, typ, constants)
	if c.err == nil {
		c.checked, c.err = c.dialect.Check(text)
	}
	return c
}

// compile returns the rule and the test for a condition on the values of a field, or else lists it and returns a nil test.
// A record for which the condition cannot be evaluated fails it.
func (b *Builder) compile(at Place, keyword string, c condition, field *model.Field, constants map[string]ref.Val) (rule int, _ Test) {
	var compiled *expr.Expr
	if c.err == nil {
		c.dialect.Constants = constants
		compiled, c.err = c.dialect.Compile(c.checked)
	}
	if c.err != nil {
		b.Skip(at, keyword, "%v", c.err)
		return Unnamed, nil
	}
	b.set.Bytes += bytesPerExpression + 100*int64(len(c.text))
	reads := compiled.Paths(c.dialect.Subject)
	if field.Repeated {
		reads = nil // a map's keys would pass for names of fields
	}
	return b.Rule(at, keyword, reads...), func(c *Checker, value tape.Cell) bool {
		c.input.Root = unsettle(value)
		c.input.Type = field.Type
		if field.Repeated && Unset.has(value.Kind) {
			c.input.Root = tape.Cell{Kind: model.List}
		}
		met, _ := c.evaluator.Bool(compiled, &c.input)
		c.steps -= c.evaluator.Cost() / bytesPerStep
		return met
	}
}
