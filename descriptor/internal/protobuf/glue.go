package protobuf

import "google.golang.org/protobuf/reflect/protoreflect"

// GlueIndex returns the number by which AWS Glue's frame names the message: its place among all the
// messages of its file, nested ones and the entries of maps included, in the order of their full names.
func (d *Decoder) GlueIndex() uint64 { return d.glueIndex }

func countBefore(name protoreflect.FullName, messages protoreflect.MessageDescriptors) (count uint64) {
	for i := range messages.Len() {
		message := messages.Get(i)
		if message.FullName() < name {
			count++
		}
		count += countBefore(name, message.Messages())
	}
	return count
}
