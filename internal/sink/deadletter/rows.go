package deadletter

import (
	"strconv"
	"strings"
)

// Rows names some of the rows of a record that was unnested, as in "lines:2,5". It is a stored format.
// The path is part of it, because the indexes mean nothing under another. Empty is the whole record.
type Rows string

// RowsOf names the rows at some indexes, under unnest's path.
func RowsOf(unnest string, indexes []int32) Rows {
	text := []byte(unnest)
	separator := byte(':')
	for _, index := range indexes {
		text = strconv.AppendInt(append(text, separator), int64(index), 10)
		separator = ','
	}
	return Rows(text)
}

// Split returns the path and the indexes. It gives no path for text that RowsOf did not make.
func (r Rows) Split() (unnest string, indexes []int32) {
	at := strings.LastIndexByte(string(r), ':')
	for text := range strings.SplitSeq(string(r[at+1:]), ",") {
		index, err := strconv.ParseInt(text, 10, 32)
		if err != nil || at < 0 {
			return "", nil
		}
		indexes = append(indexes, int32(index))
	}
	return string(r[:at]), indexes
}
