package row

import (
	"errors"

	"github.com/weir/weir/internal/record/geography"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var errOtherSystem error = unstorable{geography.ErrOtherSystem}

// appendGeography appends a shape as WKT or GeoJSON.
func (w *Writer) appendGeography(dst []byte, s *step, cell tape.Cell) (_ []byte, err error) {
	// A database's shape without an SRID may be in any units, unless columns.types says that it is a geography.
	w.text = appendFieldPath(w.text[:0], s)
	isGeometry := s.field.Type.IsGeometry()
	w.shapes.NeedsSRID = isGeometry && w.plan.policy.Types[string(w.text)] != layout.Geography
	covered := len(w.covered)
	cell = w.whole(cell)
	switch cell.Kind {
	case model.Bytes:
		dst, err = w.shapes.AppendWKB(dst, w.tape.Bytes(cell))
	case model.String, model.JSON:
		dst, err = w.shapes.AppendText(dst, w.tape.Bytes(cell))
	case model.Record:
		w.text = w.tape.AppendJSON(w.text[:0], cell, s.field.Type, MaxBytes)
		dst, err = w.shapes.AppendText(dst, w.text)
	default:
		return dst, errMisfit
	}
	if err == nil {
		return dst, nil
	}
	w.covered = w.covered[:covered]
	if isGeometry || errors.Is(err, geography.ErrOtherSystem) {
		return dst, errOtherSystem
	}
	return dst, errMisfit
}
