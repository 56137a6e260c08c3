package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"time"
)

func (tx *Tx) beginPostgres(write bool, deadline time.Time) error {
	wait := max(time.Until(deadline), time.Millisecond) // 0 would mean no limit
	begin := fmt.Sprintf(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
		SET LOCAL lock_timeout = %d`, tx.store.beginTimeout.Milliseconds())
	if tx.store.pooled { // where frozen readers could hold every session
		begin += fmt.Sprintf("; SET LOCAL idle_in_transaction_session_timeout = %d", pauseTimeout.Milliseconds())
	}
	if write {
		// The idle timeout frees the lock of a process that froze between statements,
		// and the TCP timeout (from PostgreSQL 12 on) that of one that froze while it read a large result.
		begin = fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED;
			SET LOCAL lock_timeout = %[1]d; SET LOCAL idle_in_transaction_session_timeout = %[2]d;
			SELECT set_config('tcp_user_timeout', '%[2]d', true) WHERE current_setting('tcp_user_timeout', true) <> '';
			SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
			SELECT pg_advisory_xact_lock(%[3]d); SET LOCAL lock_timeout = %[4]d`,
			wait.Milliseconds(), pauseTimeout.Milliseconds(), lockID(tx.store.schema.Component),
			tx.store.beginTimeout.Milliseconds())
	}
	// The server's own timeout comes first, since it tells a lock from silence.
	ctx, cancel := context.WithTimeoutCause(tx.running, wait+endGrace, noAnswer(tx.store.beginTimeout))
	defer cancel()
	_, err := tx.conn.ExecContext(ctx, begin)
	return explainUnder(ctx, err)
}

// A pgConn is pgx's *pgconn.PgConn.
type pgConn interface {
	PID() uint32
	CleanupDone() chan struct{}
}

// unwrapPgx returns the *pgx.Conn of a driver's connection and its pgConn, which is
// nil for another driver. Reflection keeps pgx out of programs that do not use it.
func unwrapPgx(driverConn any) (reflect.Value, pgConn) {
	value := reflect.ValueOf(driverConn)
	if reflect.Indirect(value).Type().PkgPath() != "github.com/jackc/pgx/v5/stdlib" {
		return reflect.Value{}, nil
	}
	pgx := value.MethodByName("Conn").Call(nil)[0]
	pg, _ := pgx.MethodByName("PgConn").Call(nil)[0].Interface().(pgConn)
	return pgx, pg
}

// cleanupOf returns a channel that is closed once pgx has finished closing conn.
func cleanupOf(conn *sql.Conn) (done <-chan struct{}) {
	_ = conn.Raw(func(driverConn any) error { // a closed connection leaves nothing to wait for
		if _, pg := unwrapPgx(driverConn); pg != nil {
			done = pg.CleanupDone()
		}
		return nil
	})
	return done
}

// awaitCleanup waits briefly for the cancel request that pgx sends in the background
// after an interrupted statement. PgBouncer 1.18 crashes if our exit cuts that off.
func (tx *Tx) awaitCleanup() {
	if tx.cleanedUp != nil {
		select {
		case <-tx.cleanedUp:
		case <-time.After(2 * endGrace):
		}
	}
}

// The values of pgx.QueryExecMode that matter here.
const (
	cacheStatement = 1 // the default
	cacheDescribe  = 2
)

// detectPooler sets pooled and execMode, if the driver is pgx.
//
// By default pgx prepares named statements, which belong to a session. A pooler
// such as PgBouncer gives each transaction another session, where they are missing
// or exist already. Passing pgx.QueryExecModeCacheDescribe makes them unnamed,
// at the cost of planning each anew.
func (s *Store) detectPooler(ctx context.Context, conn *sql.Conn) error {
	var mode reflect.Value
	var announcedPID, pid uint32
	err := conn.Raw(func(driverConn any) error {
		if pgx, pg := unwrapPgx(driverConn); pg != nil {
			mode = pgx.MethodByName("Config").Call(nil)[0].Elem().FieldByName("DefaultQueryExecMode")
			announcedPID = pg.PID()
		}
		return nil
	})
	if err != nil || !mode.IsValid() {
		return err
	}
	var execMode []any // any mode but the default is the user's choice, and stays
	if mode.Int() == cacheStatement {
		execMode = []any{reflect.ValueOf(cacheDescribe).Convert(mode.Type()).Interface()}
	}
	// Even an unnamed statement needs one session for its two round trips.
	if _, err := conn.ExecContext(ctx, "BEGIN READ ONLY"); err != nil {
		return err
	}
	defer conn.ExecContext(ctx, "ROLLBACK") //nolint:errcheck // pgx drops a connection that is left in a transaction
	if err := conn.QueryRowContext(ctx, "SELECT pg_backend_pid()", execMode...).Scan(&pid); err != nil {
		return err
	}
	if pid != announcedPID { // a pooler makes up the id that it announces
		s.pooled = true
		s.execMode = execMode
	}
	return nil
}
