<cpu mode='custom' match='exact'>
  <model fallback='forbid'>Broadwell</model>
  <vendor>Intel</vendor>
  <feature policy='require' name='hypervisor'/>
  <feature policy='require' name='f16c'/>
  <feature policy='require' name='rdrand'/>
  <feature policy='require' name='abm'/>
  <feature policy='require' name='arat'/>
  <feature policy='require' name='xsaveopt'/>
  <feature policy='require' name='pdpe1gb'/>
  <feature policy='require' name='vmx'/>
  <feature policy='require' name='invtsc'/>
  <feature policy='require' name='ss'/>
</cpu>
