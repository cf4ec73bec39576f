<cpu mode='custom' match='exact'>
  <model fallback='forbid'>Cascadelake-Server</model>
  <vendor>Intel</vendor>
  <feature policy='require' name='hypervisor'/>
  <feature policy='require' name='pku'/>
  <feature policy='require' name='xsaves'/>
  <feature policy='require' name='umip'/>
  <feature policy='require' name='tsx-ctrl'/>
  <feature policy='require' name='stibp'/>
  <feature policy='require' name='md-clear'/>
  <feature policy='require' name='arch-capabilities'/>
  <feature policy='require' name='rdctl-no'/>
  <feature policy='require' name='mds-no'/>
  <feature policy='require' name='ibrs-all'/>
  <feature policy='require' name='skip-l1dfl-vmentry'/>
  <feature policy='require' name='pschange-mc-no'/>
</cpu>
