package baseline

import (
	"encoding/binary"
	"errors"
)

// SeasonBytes is the memory that a series' seasons take, as the allocator rounds it.
const SeasonBytes = 2304

// AppendBinary appends all that the series has learned.
func (s *Series) AppendBinary(data []byte) ([]byte, error) {
	data, err := binary.Append(data, binary.LittleEndian, &s.state)
	if err != nil || s.seasons == nil {
		return data, err
	}
	return binary.Append(data, binary.LittleEndian, s.seasons)
}

// UnmarshalBinary reads what AppendBinary wrote.
func (s *Series) UnmarshalBinary(data []byte) error {
	*s = Series{}
	n, err := binary.Decode(data, binary.LittleEndian, &s.state)
	if err != nil || n == len(data) {
		return err
	}
	s.seasons = new(seasons)
	rest, err := binary.Decode(data[n:], binary.LittleEndian, s.seasons)
	if err == nil && n+rest != len(data) {
		return errors.New("a series has bytes after its end")
	}
	return err
}
