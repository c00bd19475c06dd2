package protobuf

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/schema/protosource"
)

const anyName = "google.protobuf.Any"

// describeAny tells the type of Any, if the message uses it, which messages it is known to be able to hold:
// those of a file and its imports. Hiding needs their types to look into the bytes.
func (c *compiler) describeAny(file protoreflect.FileDescriptor) {
	used := c.messages[anyName]
	if used == nil || len(used.fields) != 2 {
		return
	}
	// They get a compiler of their own, since the decoder never reads them.
	others := compiler{messages: map[protoreflect.FullName]*message{}, enums: map[protoreflect.FullName]*enum{}}
	for _, source := range protosource.WithImports(file) {
		others.addMessages(source.Messages())
	}
	packed := map[string]*model.Type{}
	for name, m := range others.messages {
		packed[string(name)] = m.record
	}
	used.record.Packed = packed
	others.message(used.descriptor).record.Packed = packed
}

func (c *compiler) addMessages(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		c.message(messages.Get(i))
		c.addMessages(messages.Get(i).Messages())
	}
}
