# shellcheck shell=bash disable=SC2154
# What TESTBED_EXTRAS can add to the private cluster. Each runs before the controller starts.

add_gpus() {
    sed -i -E '/^NodeName=n[34] /s/$/ Gres=gpu:2/' "$SLURM_CONF"
    echo GresTypes=gpu >>"$SLURM_CONF"
    printf 'NodeName=n[3-4] Name=gpu File=%s\n' /dev/null /dev/zero >"$state/gres.conf"
}

add_accounting() {
    local database=(--no-defaults --datadir="$state/database" --user="$TESTBED_USER"
        --innodb-log-file-size=8M --innodb-use-native-aio=0)
    local deadline=$((SECONDS + 60))
    mkdir "$state/database"
    # slurmdbd keeps procedures in the system tables.
    printf 'create database mysql;\nuse mysql;\n' | cat - /usr/share/m*/m*_system_tables.sql |
        try "MariaDB failed" "${as_owner[@]}" mariadbd "${database[@]}" --bootstrap
    "${as_owner[@]}" mariadbd "${database[@]}" --bind-address=127.0.0.1 --skip-grant-tables \
        --socket="$state/database/socket" </dev/null &>"$state/database.log" &
    (umask 077 && cat >"$state/slurmdbd.conf") <<END
AuthInfo=socket=$state/munge/socket
CommunicationParameters=NoInAddrAny
DbdHost=login
LogFile=$state/slurmdbd.log
PidFile=$state/slurmdbd.pid
SlurmUser=$TESTBED_USER
StorageHost=127.0.0.1
StorageType=accounting_storage/mysql
END
    cat >>"$SLURM_CONF" <<END
AccountingStorageEnforce=limits,qos
AccountingStorageHost=login
AccountingStoragePass=$state/munge/socket
AccountingStorageType=accounting_storage/slurmdbd
END
    until [[ -S $state/database/socket ]]; do
        ((SECONDS < deadline)) || unavailable "MariaDB failed ($(tail -n 1 "$state/database.log"))"
        sleep 0.1
    done
    try "slurmdbd failed" "${as_owner[@]}" "$testbed_programs/usr/sbin/slurmdbd"
    until "${as_owner[@]}" sacctmgr --immediate add cluster testbed &>/dev/null; do
        ((SECONDS < deadline)) || unavailable "slurmdbd failed ($(tail -n 1 "$state/slurmdbd.log"))"
        sleep 0.2
    done
    local users=$TESTBED_USER,nobody addition
    for addition in "qos admins MaxSubmitJobsPerUser=2" "account science,support" \
        "user $users account=science" "user $users account=support qos=admins"; do
        # shellcheck disable=SC2086
        try "sacctmgr failed" "${as_owner[@]}" sacctmgr --immediate add $addition
    done
}
