package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

const (
	// MaxRepairRows bounds what an owner keeps in memory for one repair.
	MaxRepairRows = 100_000
	// repairTries is how often in a row a load may be lost although none of its keys has changed.
	repairTries = 5
)

// ErrRepairLost says that an owner no longer watches the keys, so that a new Repair has to go on with the rest.
var ErrRepairLost = errors.New("the job has been restarted, taken over or given an order meanwhile")

// RepairOrder is rows to load into one table, and keys to delete from it.
type RepairOrder struct {
	// Changes need only Table, Record and Kinds, and the table no Policy. A -D is soft if the table's deletes are, and
	// a -U never. Rows of one key are adjacent. The target's other columns keep their values.
	Changes *cdc.Changes
	// Letters were open, in any job, before the rows were read. Their keys are left out, as a retry may have come since.
	Letters []*Letter
	// Stored is set for rows that a sink has stored, and that load expressions may have been applied to.
	Stored bool
	// Patience is how long another process is given for each answer.
	Patience time.Duration
}

// Fate is what has become of one row of a repair.
type Fate struct {
	Loaded bool
	// Changed is set if the row is left out because its key has changed.
	Changed bool
	// Why tells an operator why it is not loaded.
	Why string
}

var (
	fateChanged = Fate{Changed: true, Why: "the key has changed since it was compared"}
	fateShared  = Fate{Why: "the table has `partial_update`, so the row may be another writer's"}
	fateUnknown = Fate{Why: "the repair has ended early"}
)

// Repair mends rows of a table while its job runs, and overwrites no change.
//
// Each shard's owner watches the keys, and says from which positions on. One of them prepares the rows whose keys have
// not changed. Before those are committed, each owner records the load as begun, and from then on rolls it back before
// it changes one of its keys; a new owner does so before it loads anything. So nothing waits for a repair.
type Repair struct {
	ctx    context.Context
	order  RepairOrder
	owners []*ownerLine
	from   cdc.Positions
	keys   []keyDigest
	fates  []Fate
	loads  int
}

// BeginRepair has the keys watched. Where nobody owns the job, this process does until Close, and reads no message.
// ctx bounds the whole repair.
func (j *Job) BeginRepair(ctx context.Context, order RepairOrder) (_ *Repair, err error) {
	changes := order.Changes
	if err := checkRepairRows(changes); err != nil {
		return nil, fault.Setup(err)
	} else if len(changes.Kinds) > MaxRepairRows {
		return nil, fmt.Errorf("a repair has at most %d rows, not %d", MaxRepairRows, len(changes.Kinds))
	}
	logs, err := j.readLogs(ctx)
	if err != nil {
		return nil, err
	} else if slices.ContainsFunc(logs, func(log shardLog) bool { return log.Retired }) {
		return nil, fault.Setupf("job %s is retired", j.Name)
	} else if len(logs) == 1 && len(logs[0].Positions) == 0 {
		return nil, fault.Setupf("job %s has never run with this source", j.Name)
	}
	r := &Repair{ctx: ctx, order: order, from: cdc.Positions{}, fates: make([]Fate, len(changes.Kinds))}
	key := keyColumnsOf(changes.Table)
	digest, _ := digester(changes, key)
	for row := range changes.Kinds {
		r.keys = append(r.keys, digest(row))
	}
	for _, log := range logs {
		r.owners = append(r.owners, j.lineTo(log, order.Patience))
		if err = r.watch(r.owners[len(r.owners)-1], key); err != nil {
			break
		}
	}
	if err == nil {
		var open []*Letter
		open, err = j.Letters(ctx)
		r.leaveOutLetters(slices.Concat(order.Letters, open))
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Repair) watch(owner *ownerLine, key []keyColumn) error {
	step := repairStep{Step: stepWatch, Table: r.order.Changes.Table.Name, Key: key, Stored: r.order.Stored}
	for rest := r.keys; owner.watch == "" || len(rest) > 0; {
		count := min(len(rest), pieceBytes/keyDigestBytes)
		step.Keys, rest = packDigests(rest[:count]), rest[count:]
		reply, err := owner.ask(r.ctx, step)
		if err != nil {
			return err
		}
		owner.watch = reply.Watch
		maps.Copy(r.from, reply.From)
	}
	return nil
}

func packDigests(keys []keyDigest) (packed []byte) {
	for _, key := range keys {
		packed = key.appendTo(packed)
	}
	return packed
}

// leaveOutLetters leaves a key with an open letter to its retry, which may need the row as it is.
func (r *Repair) leaveOutLetters(letters []*Letter) {
	// The columns of a key may be in another order.
	unordered := func(key string) string { return strings.Join(slices.Sorted(strings.SplitSeq(key, ", ")), ", ") }
	byKey := map[string]*Letter{}
	for _, letter := range letters {
		for _, change := range letter.Changes {
			if change.Table == r.order.Changes.Table.Name && change.SupersededBy == "" {
				byKey[unordered(change.Key)] = letter
			}
		}
	}
	appendKey := keyTexts(r.order.Changes)
	for row := 0; row < len(r.fates) && len(byKey) > 0; row++ {
		if letter := byKey[unordered(string(appendKey(nil, row)))]; letter != nil {
			r.fates[row].Why = fmt.Sprintf("the key has dead letter %s in job %s; retry or discard that first", letter.ID, letter.Job)
		}
	}
}

// From returns the table's partitions, with the positions after which the owners see every change.
func (r *Repair) From() cdc.Positions { return maps.Clone(r.from) }

// Load loads the rows that are not to be skipped, and returns each row's fate, also with an error. The caller vouches
// that they are right all the way from some positions until others, between which From must lie. skip may be nil.
func (r *Repair) Load(skip []bool, since, until cdc.Positions) (fates []Fate, err error) {
	for row, skipped := range skip {
		if skipped {
			r.settle(row, fateChanged)
		}
	}
	err = r.checkWindow(since, until)
	for from := 0; from < len(r.fates) && err == nil; {
		var to int
		var packed []byte
		if to, packed, err = r.cut(from); err == nil {
			err = r.load(packed, from, to)
		}
		from = to
	}
	for row := range r.fates {
		r.settle(row, fateUnknown)
	}
	return r.fates, err
}

func (r *Repair) checkWindow(since, until cdc.Positions) error {
	for _, partition := range slices.Sorted(maps.Keys(r.from)) {
		at := r.from[partition]
		if first, isBound := since[partition]; isBound && at.Precedes(first) {
			return fmt.Errorf("the job is at %s of %s, and the rows are right only from %s on; let it catch up, and verify again", spell(at), partition, spell(first))
		} else if last, isRead := until[partition]; !isRead || last.Precedes(at) {
			return fmt.Errorf("the job is at %s of %s, and the rows are not known to be right that far; verify again", spell(at), partition)
		}
	}
	return nil
}

// settle gives a fate to all rows of a row's key that have none.
func (r *Repair) settle(row int, fate Fate) {
	for key := r.keys[row]; row > 0 && r.keys[row-1] == key; {
		row--
	}
	for key := r.keys[row]; row < len(r.keys) && r.keys[row] == key; row++ {
		if r.fates[row] == (Fate{}) {
			r.fates[row] = fate
		}
	}
}

// cut returns the end of the load that starts at a row, and its packed rows.
func (r *Repair) cut(from int) (to int, packed []byte, err error) {
	for count := min(loadRows, len(r.keys)-from); ; count /= 2 {
		for to = from + count; to < len(r.keys) && r.keys[to] == r.keys[to-1]; {
			to++
		}
		if packed, err = packRows(r.order.Changes, from, to); err != nil || len(packed) <= loadBytes || count == 1 {
			break
		}
	}
	if len(packed) > maxLoadBytes {
		r.settle(from, Fate{Why: fmt.Sprintf("the row has more than %d MiB", maxLoadBytes>>20)})
	}
	return to, packed, err
}

// load settles the rows [from, to).
func (r *Repair) load(packed []byte, from, to int) error {
	r.loads++
	stage := repairStep{Step: stepStage, Load: r.loads}
	for sent, tries, last := 0, 0, 0; ; tries++ {
		open := r.open(from, to)
		if len(open) == 0 {
			return nil
		} else if len(open) != last {
			tries, last = 0, len(open)
		} else if tries == repairTries {
			return fmt.Errorf("the sink has lost the repair's prepared load %d times", tries)
		}
		for ; sent < len(packed); sent += pieceBytes {
			if _, err := r.owners[0].ask(r.ctx, repairStep{Step: stepSend, Load: r.loads, Offset: sent, Piece: packed[sent:min(sent+pieceBytes, len(packed))]}); err != nil {
				return err
			}
		}
		for row := from; row < to; row++ {
			if r.fates[row] != (Fate{}) {
				stage.Omit.add(row - from)
			}
		}
		if err := r.try(stage, from, to); err != nil {
			return err
		}
	}
}

// try stages a load, and commits it if no shard objects.
func (r *Repair) try(stage repairStep, from, to int) error {
	reply, err := r.owners[0].ask(r.ctx, stage)
	if err != nil {
		return err
	}
	for _, row := range r.open(from, to) {
		if reply.Changed.has(row - from) {
			r.settle(row, fateChanged)
		} else if reply.Shared.has(row - from) {
			r.settle(row, fateShared)
		} else if why, refused := reply.Refused[row-from]; refused {
			r.settle(row, Fate{Why: why})
		}
	}
	staged := r.open(from, to)
	if reply.Batch != "" {
		if agreed, err := r.guard(reply.Batch, staged); !agreed {
			return err
		}
		if reply, err = r.owners[0].ask(r.ctx, repairStep{Step: stepCommit, Batch: reply.Batch}); err != nil {
			return err
		}
	}
	if reply.Committed {
		for _, row := range staged {
			r.settle(row, Fate{Loaded: true})
		}
	}
	return nil
}

// guard reports whether all other shards guard a prepared load of some rows.
func (r *Repair) guard(batchID string, rows []int) (agreed bool, err error) {
	step := repairStep{Step: stepGuard, Batch: batchID}
	for _, row := range rows {
		step.Keys = r.keys[row].appendTo(step.Keys)
	}
	for _, owner := range r.owners[1:] {
		reply, err := owner.ask(r.ctx, step)
		for i, row := range rows {
			if reply.Changed.has(i) {
				r.settle(row, fateChanged)
			}
		}
		if err != nil || reply.Changed != nil {
			return false, err
		}
	}
	return true, nil
}

// open returns the rows of [from, to) that have no fate yet.
func (r *Repair) open(from, to int) (rows []int) {
	for row := from; row < to; row++ {
		if r.fates[row] == (Fate{}) {
			rows = append(rows, row)
		}
	}
	return rows
}

// Close ends the watches, which otherwise end by themselves, and gives up what this process owns.
func (r *Repair) Close() {
	for _, owner := range r.owners {
		owner.close(r.ctx)
	}
}
