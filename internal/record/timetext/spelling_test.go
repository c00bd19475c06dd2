package timetext

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/weir/weir/internal/record/model"
)

func spellingOf(t *testing.T, kind model.Kind, unit, format, zone string) *Spelling {
	t.Helper()
	s := &Spelling{Kind: kind, Unit: unit}
	var formatErr, zoneErr error
	if format != "" {
		s.Format, formatErr = CompileFormat(format, kind)
	}
	if zone != "" {
		s.Zone, zoneErr = LoadZone(zone)
	}
	if err := errors.Join(formatErr, zoneErr); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestATimeIsReadAsItIsSpelledOrNotAtAll(t *testing.T) {
	const european, refused, unclear = "%d/%m/%Y %H:%M", "refused", "unclear"
	for _, c := range []struct {
		kind                           model.Kind
		unit, format, zone, text, want string
	}{
		{model.Timestamp, "s", "", "", "#-1.25", "1969-12-31 23:59:58.75"},
		{model.Timestamp, "s", "", "Asia/Tokyo", "1700000000", "2023-11-14 22:13:20"},
		{model.Timestamp, "ns", "", "", "#18446744073709551615", "2554-07-21 23:34:33.709551"},
		{model.Timestamp, "s", "", "", "#1700000000123", refused},
		{model.Timestamp, "", "", "Asia/Tokyo", "#1700000000", refused},
		{model.DateTime, "s", "", "Asia/Tokyo", "#1700000000", "2023-11-15 07:13:20"},
		{model.DateTime, "", "", "+05:30", "2024-01-01T00:00:00Z", "2024-01-01 05:30:00"},
		{model.DateTime, "", "", "+05:30", "9999-12-31T23:00:00Z", refused},
		{model.Date, "d", "", "Asia/Tokyo", "#-1", "1969-12-31 00:00:00"},
		{model.Date, "d", "", "", "#1.5", refused},
		{model.Time, "ms", "", "", "#3723004", "1970-01-01 01:02:03.004"},
		{model.Time, "s", "", "", "#86400", refused},
		{model.Time, "s", "", "", "#-1", refused},
		{model.Time, "", "%H%M%S", "", "#10203", "1970-01-01 01:02:03"},
		{model.Time, "", "%I:%M %p", "", "12:05 am", "1970-01-01 00:05:00"},
		{model.Date, "", "%Y%m%d", "", "#20240229", "2024-02-29 00:00:00"},
		{model.Date, "", "%Y%m%d", "", "2024111", refused},
		{model.Date, "", "%Y-%j", "", "2024-366", "2024-12-31 00:00:00"},
		{model.Date, "", "%Y-%j", "", "2023-060", "2023-03-01 00:00:00"},
		{model.Date, "", "%Y-%j", "", "2023-366", refused},
		{model.Timestamp, "", european, "", "1/3/2023 9:05", "2023-03-01 09:05:00"},
		{model.Timestamp, "", european, "", "29/02/2023 09:05", refused},
		{model.Timestamp, "", european, "", "31/04/2023 09:05", refused},
		{model.Timestamp, "", european, "", "01/02/24 09:05", refused},
		{model.Timestamp, "", european, "", "01/01/0001 00:00", "0001-01-01 00:00:00"},
		{model.Timestamp, "", european, "", "2024-02-01T09:05:00Z", refused},
		{model.Timestamp, "s", european, "", "#60", "1970-01-01 00:01:00"},
		{model.Timestamp, "", "%F %T", "", "2016-12-31 23:59:60", refused},
		{model.Timestamp, "", "%F %T.%f %z", "Asia/Tokyo", "2024-01-01 01:00:00.123456789 +0100", "2024-01-01 00:00:00.123456"},
		{model.Timestamp, "", european, "Europe/Paris", "31/03/2024 01:59", "2024-03-31 00:59:00"},
		{model.Timestamp, "", european, "Europe/Paris", "31/03/2024 02:00", unclear},
		{model.Timestamp, "", european, "Europe/Paris", "31/03/2024 03:00", "2024-03-31 01:00:00"},
		{model.Timestamp, "", european, "Europe/Paris", "27/10/2024 02:59", unclear},
		{model.Timestamp, "", european, "Europe/Paris", "27/10/2024 03:00", "2024-10-27 02:00:00"},
		{model.Timestamp, "", european, "Pacific/Apia", "30/12/2011 12:00", unclear},
		{model.DateTime, "", european, "Europe/Paris", "27/10/2024 02:30", "2024-10-27 02:30:00"},
	} {
		text, isNumber := strings.CutPrefix(c.text, "#")
		micros, err := spellingOf(t, c.kind, c.unit, c.format, c.zone).FromText([]byte(text), isNumber, new([]byte))
		got := time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.999999")
		if err != nil {
			got = map[error]string{ErrOtherSpelling: refused, ErrNoOneInstant: unclear}[err]
		}
		if got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestALocalTimeGivesBackItsInstantUnlessItCameTwice(t *testing.T) {
	const format = "%e %B %Y, %I:%M:%S.%f %p"
	random := rand.New(rand.NewPCG(1, 2))
	var scratch []byte
	for _, zone := range []string{"America/New_York", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kathmandu"} {
		s := spellingOf(t, model.Timestamp, "", format, zone)
		for range 20_000 {
			at := time.UnixMicro(random.Int64N(100 * 365 * model.MicrosPerDay)).In(s.Zone)
			text := timefmt.Format(at, format)
			cameTwice := false
			for _, apart := range []time.Duration{-time.Hour, -time.Hour / 2, time.Hour / 2, time.Hour} {
				cameTwice = cameTwice || at.Add(apart).Format(time.DateTime) == at.Format(time.DateTime)
			}
			micros, err := s.FromText([]byte(text), false, &scratch)
			if cameTwice != errors.Is(err, ErrNoOneInstant) || !cameTwice && micros != at.UnixMicro() {
				t.Fatalf("%s in %s gives %d, %v", text, zone, micros, err)
			}
		}
		text := []byte(" 1 March 2024, 09:05:00.123456789 PM")
		if n := testing.AllocsPerRun(10, func() { _, _ = s.FromText(text, false, &scratch) }); n > 0 {
			t.Errorf("reading a time in %s allocates %v times", zone, n)
		}
	}
}
