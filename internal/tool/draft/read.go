package draft

import (
	"errors"
	"fmt"
	"io"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/support/textfile"
)

const maxFileBytes = 1 << 20

// ReadText reads a file of settings as UTF-8. If recode is not nil, it gets the bytes first. The error is a config.Findings.
func ReadText(name string, r io.Reader, recode func([]byte) ([]byte, error)) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err == nil && len(content) > maxFileBytes {
		err = fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	if err == nil && recode != nil {
		content, err = recode(content)
	}
	if err == nil {
		content, err = textfile.Decode(content)
	}
	if notText, ok := errors.AsType[*textfile.Error](err); ok {
		return nil, config.Findings{{File: name, Line: notText.Line, Column: notText.Column, Message: notText.Cause.Error()}}
	} else if err != nil {
		return nil, config.Findings{{File: name, Column: 1, Message: fmt.Sprintf("cannot read the file: %v", err)}}
	}
	return content, nil
}
