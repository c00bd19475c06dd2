package descriptor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"path"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"

	"github.com/weir/weir/descriptor/internal/avro"
	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/descriptor/internal/protobuf"
	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/support/textfile"
)

// maxReferencedFiles bounds the files that one JSON Schema may pull in.
const maxReferencedFiles = 1000

// loaded is a schema's content, which is compiled only if its digest is new.
type loaded struct {
	digest  digest
	compile func() (compiled, error)
}

func (c *configuredSchema) loadFile(ctx context.Context) (loaded, error) {
	if c.format == Protobuf {
		files, err := protosource.Load(ctx, c.File, c.ImportPaths)
		if err != nil {
			return loaded{}, err
		}
		message, err := files.Message(c.Message)
		if err != nil {
			return loaded{}, fmt.Errorf("%s: %w", c.File, err)
		}
		sum := sha256.New()
		for _, file := range protosource.WithImports(message.ParentFile()) {
			if !protosource.IsBuiltIn(file.Path()) {
				content, _ := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(protodesc.ToFileDescriptorProto(file))
				sum.Write(content)
			}
		}
		return loaded{digest(sum.Sum(nil)), func() (compiled, error) { return protobuf.Compile(message), nil }}, nil
	}

	text, err := textfile.Read(c.File)
	if err != nil {
		return loaded{}, err
	}
	sum := sha256.New()
	references := map[string]string{}
	sum.Write(text)
	if c.format == JSON {
		if err := c.readReferences(".", text, references, sum); err != nil {
			return loaded{}, fmt.Errorf("%s: %w", c.File, err)
		}
	}
	return loaded{digest(sum.Sum(nil)), func() (compiled, error) {
		decoder, err := c.compileText(text, references)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.File, err)
		}
		return decoder, nil
	}}, nil
}

// readReferences reads the files that a JSON Schema in folder names. It fetches no URL.
func (c *configuredSchema) readReferences(folder string, text []byte, references map[string]string, sum hash.Hash) error {
	targets, err := json.ExternalRefs(string(text))
	if err != nil {
		return err
	}
	for _, target := range targets {
		name := path.Join(folder, target)
		if _, read := references[name]; read || strings.Contains(target, "://") {
			continue
		}
		if len(references) >= maxReferencedFiles {
			return fmt.Errorf("its $refs lead to more than %d files", maxReferencedFiles)
		}
		referenced, err := textfile.Read(filepath.Join(filepath.Dir(c.File), filepath.FromSlash(name)))
		if err != nil {
			return fmt.Errorf("$ref %q: %w", target, err)
		}
		references[name] = string(referenced)
		sum.Write(referenced)
		if err := c.readReferences(path.Dir(name), referenced, references, sum); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (c *configuredSchema) loadURL(ctx context.Context) (loaded, error) {
	body, _, err := c.fetcher.Fetch(ctx)
	address, _, _ := strings.Cut(c.URL, "?")
	return loaded{sha256.Sum256(body), func() (compiled, error) {
		if c.format == Protobuf && !strings.HasSuffix(address, ".proto") {
			return c.compileMessage(protosource.FromDescriptorSet(ctx, body))
		}
		return c.compileAlone(ctx, body)
	}}, err
}

func (c *configuredSchema) loadText(ctx context.Context) (loaded, error) {
	return loaded{compile: func() (compiled, error) { return c.compileAlone(ctx, []byte(c.Text)) }}, nil
}

// compileAlone compiles a schema's text, with no other file to refer to.
func (c *configuredSchema) compileAlone(ctx context.Context, content []byte) (compiled, error) {
	if c.format == Protobuf {
		const name = "schema.proto"
		return c.compileMessage(protosource.Compile(ctx, name, map[string]string{name: textfile.Unchecked(content)}))
	}
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, err
	}
	return c.compileText(text, nil)
}

func (c *configuredSchema) compileMessage(files *protosource.Set, err error) (compiled, error) {
	if err != nil {
		return nil, err
	}
	message, err := files.Message(c.Message)
	if err != nil {
		return nil, err
	}
	return protobuf.Compile(message), nil
}

func (c *configuredSchema) compileText(text []byte, references map[string]string) (compiled, error) {
	if c.format == Avro {
		return avro.Compile(string(text))
	}
	return json.CompileSchema(string(text), references, c.options)
}
